from words import count_distinct

TEXT = " ".join(f"Word{word % 97}" for word in range(4096))


def test_count(no_regression):
    no_regression(lambda: count_distinct(TEXT))


def test_as_it_was_written(benchmark):
    assert benchmark(count_distinct, TEXT) == 97
