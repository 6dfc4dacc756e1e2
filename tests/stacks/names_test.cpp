#include "stacks/names.h"

#include <gtest/gtest.h>

namespace perfgate {
namespace {

TEST(FunctionNames, HaveNoTypesAndAreTheSameForClones) {
  for (const auto& [symbol, name] : std::initializer_list<std::pair<const char*, const char*>>{
           {"fold_case", "fold_case"},
           {"fold_case.part.0", "fold_case"},
           {"memcpy@@GLIBC_2.14", "memcpy"},
           {"_ZL9fold_casePKcm.constprop.0.isra.0", "fold_case"},
           {"_ZN4text12_GLOBAL__N_19fold_caseB5cxx11Ev.cold", "text::fold_case"},
           {"_ZNK4text5TableIiE4findERKi", "text::Table::find"},
           {"_ZN4text4scanIfEEvPT_", "text::scan"},
           {"_ZNK4text5TableclEi", "text::Table::operator()"},
           {"_ZN4textlsIiEEvNS_5TableET_", "text::operator<<"},
           {"_ZN4text5TableD2Ev", "text::Table::~Table"},
           {"_Z14list_operatorsi", "list_operators"},
           {"_Znwm", "operator new"},
           {"_ZN2at4_ops2mm4callERKNS_6TensorES4_", "aten::mm"}}) {
    EXPECT_EQ(short_function_name(symbol), name);
  }
}

TEST(FunctionNames, ALambdaBelongsToItsFunctionWhereverItWasInlined) {
  EXPECT_EQ(short_function_name("_ZZ6decodeiENKUlvE_clEv"), "decode::{lambda}");
  EXPECT_EQ(short_function_name("_ZZ6decodeiENK3$_0clEv"), "decode::{lambda}");
  EXPECT_EQ(
      short_function_name("_ZNSt17_Function_handlerIFvvEZ6decodeiEUlvE_E9_M_invokeERKSt9_Any_data"),
      "decode::{lambda}");
  EXPECT_EQ(short_function_name(
                "_ZNSt6thread11_State_implINS_8_InvokerISt5tupleIJZ6decodeiEUlvE_EEEEE6_M_runEv"),
            "decode::{lambda}");
  EXPECT_EQ(short_function_name("_Z8for_rowsIZ6decodeiEUlvE_EvT_"), "for_rows<decode::{lambda}>");
  EXPECT_TRUE(is_library_function(short_function_name("_ZNSt6vectorIiSaIiEE9push_backERKi")));
  EXPECT_FALSE(is_library_function("freeze"));
}

}  // namespace
}  // namespace perfgate
