def fold_case(text: str) -> str:
    return text.lower()


def count_distinct(text: str) -> int:
    return len(set(fold_case(text).split()))
