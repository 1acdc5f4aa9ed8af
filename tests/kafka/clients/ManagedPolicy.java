import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/**
 * Refuses the topic settings that managed clusters refuse. A topic's name chooses the rules, so one
 * broker serves every test: "cloud-" stands for Confluent Cloud, "serverless-" for MSK Serverless.
 */
public class ManagedPolicy implements CreateTopicPolicy {
    private static final Map<String, Long> CLOUD_MINIMUM =
            Map.of("segment.bytes", 50L << 20, "segment.ms", 600_000L);

    public void validate(RequestMetadata request) {
        request.configs().forEach((name, value) -> {
            if (request.topic().startsWith("serverless-") && name.startsWith("segment.")) {
                throw new PolicyViolationException("'" + name + "' cannot be set");
            }
            Long minimum = CLOUD_MINIMUM.get(name);
            if (request.topic().startsWith("cloud-") && minimum != null
                    && Long.parseLong(value) < minimum) {
                throw new PolicyViolationException("'" + name + "' must be at least " + minimum);
            }
        });
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
