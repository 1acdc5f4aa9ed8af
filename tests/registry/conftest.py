from tests.kafka.conftest import java, name, registry  # noqa: F401
