from tests.files.conftest import railwatch, save  # noqa: F401
