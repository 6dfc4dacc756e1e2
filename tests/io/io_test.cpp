#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <limits>

#include "io/codec.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

struct Sample {
  std::string name;
  std::vector<std::int64_t> sizes;
  std::optional<double> scale;

  bool operator==(const Sample&) const = default;
  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("sizes", self.sizes, Rule::kPositive);
    field("scale", self.scale);
  }
};

Sample read_sample(const std::string& text) {
  return decode<Sample>(JsonNode::read_file(TempFolder().write("sample.json", text)));
}

std::string to_bytes(std::u16string_view units, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : units) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
    bytes += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
  }
  return bytes;
}

TEST(JsonReader, AcceptsWhatEditorsAndFormattersWrite) {
  for (const char* text : {
           "\xEF\xBB\xBF{\"name\": \"a\", \"sizes\": [1000]}",
           "{\r\n\t\"name\": \"a\",\r\n\t\"sizes\": [1000]\r\n}\r\n",
           "// why\n{\"name\": /* and */ \"a\", \"sizes\": [1000]}",
           R"({"sizes": [1000], "name": "a"})",
           R"({"name": "a", "sizes": [1e3]})",
           R"({"name": "\u0061", "sizes": [1000.0]})",
       }) {
    EXPECT_EQ(read_sample(text), (Sample{"a", {1000}, {}})) << text;
  }
}

TEST(JsonReader, AcceptsUtf16InEitherOrderByItsMark) {
  const std::u16string text = u"{\"name\": \"\u00E9\U0001F600\", \"sizes\": []}";
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(read_sample(to_bytes(u"\uFEFF" + text, big_endian)).name, "\u00E9\U0001F600");
    EXPECT_ERROR(read_sample(to_bytes(text, big_endian)), "sample.json", "not valid JSON");
  }
  const std::u16string lone_surrogate{0xFEFF, u'"', 0xDC00, u'"'};
  EXPECT_ERROR(read_sample(to_bytes(lone_surrogate, false)), "sample.json", "UTF-16");
}

TEST(JsonReader, ErrorsNameTheFileThePathAndTheValue) {
  EXPECT_ERROR(read_sample(R"({"name": "a", "sizes": [1, "two"]})"), "sample.json", "$.sizes[1]",
               "whole number", "\"two\"");
  EXPECT_ERROR(read_sample(R"({"name": "a", "sizes": [0]})"), "$.sizes[0]", "above zero, found 0");
  EXPECT_ERROR(read_sample(R"({"name": "a"})"), "sample.json", "\"sizes\" is missing");
  EXPECT_ERROR(read_sample(R"({"nmae": "a"})"), "$.nmae", "name, sizes, scale");
  EXPECT_ERROR(read_sample("[]"), "expected an object, found an array");
}

TEST(JsonReader, RefusesNumbersThatAreNotWholeOrDoNotFit) {
  for (const char* text : {"1.5", "9223372036854775808", "1e19", "-1e19"}) {
    EXPECT_ERROR(JsonNode::parse(text, "n.json").as_int(), "n.json", "within 64 bits");
  }
  EXPECT_EQ(JsonNode::parse("9223372036854775807", "n.json").as_int(), INT64_MAX);
}

TEST(JsonReader, SaysWhatIsWrongWithAFileThatIsNotJson) {
  EXPECT_ERROR(read_sample(""), "sample.json", "not valid JSON");
  EXPECT_ERROR(read_sample("{\n\"name\": \"a"), "sample.json", "line 2");
  EXPECT_ERROR(read_sample(R"({"name": "a", "name": "b"})"), "\"name\" appears twice");
  EXPECT_ERROR(read_sample("{\n<<<<<<< HEAD\n=======\n>>>>>>> b\n}"), "merge conflict at line 2");
  EXPECT_ERROR(read_sample("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
}

TEST(JsonReader, RefusesNestingPastTheLimit) {
  const auto nested = [](int depth) {
    return JsonNode::parse(std::string(depth, '[') + std::string(depth, ']'), "deep.json");
  };
  EXPECT_TRUE(nested(kMaxJsonDepth).is_array());
  EXPECT_ERROR(nested(kMaxJsonDepth + 1), "deep.json", "nested deeper");
  EXPECT_ERROR(nested(1'000'000), "nested deeper");
}

TEST(JsonReader, RefusesAFilePastTheSizeLimit) {
  TempFolder folder;
  const fs::path path = folder.write("big.json", "");
  fs::resize_file(path, kMaxJsonBytes + 1);
  EXPECT_ERROR(JsonNode::read_file(path), "big.json", "larger than the limit");
}

TEST(JsonReader, RefusesMoreValuesThanTheLimit) {
  std::string text = "[0";
  for (std::int64_t value = 1; value < kMaxJsonValues; ++value) {
    text += ",0";
  }
  EXPECT_ERROR(JsonNode::parse(text + "]", "wide.json"), "wide.json", "limit of 8000000 values");
}

TEST(JsonReader, ALongKeyIsShortenedInPaths) {
  const std::string key(1 << 20, 'k');
  const JsonNode root = JsonNode::parse("{\"" + key + "\": [true]}", "long.json");
  EXPECT_LT(error_of([&] { (void)root.at(key).items().front().as_int(); }).size(), 200U);
}

TEST(JsonWriter, WritesWhatReadsBackTheSame) {
  const Sample sample{std::string("\"\\\n\0\u00E9", 6), std::vector<std::int64_t>(200, INT64_MAX),
                      0.1 + 0.2};
  const std::string document = encode(sample).to_document();
  EXPECT_EQ(read_sample(document), sample);
  for (const std::string_view line : split(document, '\n')) {
    EXPECT_LE(line.size(), 101U);
  }
  EXPECT_EQ(read_sample(encode(sample).to_line()), sample);
  EXPECT_EQ(encode(sample).to_line().find('\n'), std::string::npos);
}

TEST(JsonWriter, GivesEachMemberALineAndLeavesOutWhatIsAbsent) {
  EXPECT_EQ(encode(Sample{"a", {1, 2}, {}}).to_document(),
            "{\n  \"name\": \"a\",\n  \"sizes\": [1,2]\n}\n");
}

TEST(JsonWriter, InfinityAndInvalidUtf8StillGiveAReadableFile) {
  const Sample sample{"a\xFF", {}, std::numeric_limits<double>::infinity()};
  EXPECT_EQ(read_sample(encode(sample).to_document()),
            (Sample{"a\uFFFD", {}, std::numeric_limits<double>::max()}));
}

TEST(Files, AWriteReplacesTheFileWithoutTouchingTheOldContents) {
  TempFolder folder;
  const fs::path path = folder.write("new/folder/file", "old");
  fs::create_hard_link(path, folder.path() / "reader");
  write_file_atomically(path, "new");
  EXPECT_EQ(text_of(path), "new");
  EXPECT_EQ(text_of(folder.path() / "reader"), "old");
}

TEST(Files, AFailedWriteNamesTheFileAndLeavesNoDraft) {
  TempFolder folder;
  fs::create_directory(folder.path() / "taken");
  EXPECT_ERROR(folder.write("taken", "text"), "taken: cannot write");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  EXPECT_ERROR(text_of(folder.path() / "absent"), "absent: cannot read");
}

TEST(Files, AWriteGoesThroughALink) {
  TempFolder folder;
  const fs::path target = folder.write("target", "old");
  fs::create_symlink(target, folder.path() / "link");
  EXPECT_TRUE(fs::is_symlink(folder.write("link", "new")));
  EXPECT_EQ(text_of(target), "new");
}

TEST(Files, APipeIsWrittenToAndNotReplaced) {
  TempFolder folder;
  const fs::path pipe = folder.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const Descriptor reader(open(pipe.c_str(), O_RDONLY | O_NONBLOCK));
  EXPECT_TRUE(fs::is_fifo(folder.write("pipe", "text")));
  std::string received(4, ' ');
  EXPECT_EQ(read(reader.get(), received.data(), received.size()), 4);
  EXPECT_EQ(received, "text");
}

TEST(Text, OneLineRemovesEveryControlCharacterAndNothingElse) {
  EXPECT_EQ(one_line("a\r\nb\x1B[2J\x7F"), "a  b [2J ");
  EXPECT_EQ(one_line("a\xC2\x85z\xC2\x9B"), "a  z  ");
  EXPECT_EQ(one_line("\u00B5s \u00C5"), "\u00B5s \u00C5");
}

TEST(Text, ShellQuoteMakesOneWordOfAnything) {
  EXPECT_EQ(shell_quote("build/bin/a-b_c.1"), "build/bin/a-b_c.1");
  EXPECT_EQ(shell_quote(""), "''");
  EXPECT_EQ(shell_quote("Suite.*"), "'Suite.*'");
  EXPECT_EQ(shell_quote("it's $(x); y"), R"('it'\''s $(x); y')");
}

TEST(Text, ANumberMustBeTheWholeText) {
  EXPECT_EQ(parse_number<int>("-12"), -12);
  for (const char* text : {"", "12x", " 12", "1.5", "99999999999"}) {
    EXPECT_FALSE(parse_number<int>(text)) << text;
  }
}

TEST(Text, QuantitiesHaveThreeDigitsAndAUnit) {
  EXPECT_EQ(format_time(1'254'000), "1.25 ms");
  EXPECT_EQ(format_bytes(-64.0 * 1024 * 1024), "-64 MiB");
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_count(2.1e9), "2.1 G");
  EXPECT_EQ(format_percent(0.025), "2.5%");
  EXPECT_EQ(format_change(1.123), "+12.3%");
  EXPECT_EQ(format_change(0.5), "-50.0%");
  EXPECT_EQ(format_change(9.9), "+890.0%");
  EXPECT_EQ(format_change(12.4), "12x");
  EXPECT_EQ(format_change(1723.8), "1,720x");
  EXPECT_EQ(format_change(0.99999), "+0.0%");
}

TEST(Text, TheHashInStoredNamesIsFnv1a) { EXPECT_EQ(stable_hash("foobar"), "85944171f73967e8"); }

}  // namespace
}  // namespace perfgate
