"""One-line descriptions of other libraries' exceptions, for use in error messages."""


def summarize_error(error: BaseException) -> str:
    """Return the first line of the exception's message, or its type's name if that is empty.

    A first line that ends with a colon introduces a list, whose first item is appended.
    """
    message_lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if not message_lines:
        return type(error).__name__
    line_count = 2 if message_lines[0].endswith(":") else 1
    return " ".join(message_lines[:line_count])
