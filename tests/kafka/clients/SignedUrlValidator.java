import java.net.URI;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.*;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.*;

/**
 * Stands in for MSK's login, whose token is a signed URL in base64. It takes one that has not expired
 * and names the tests' own access key and region. It does not check the signature.
 */
public class SignedUrlValidator implements AuthenticateCallbackHandler {
    record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

    public void handle(Callback[] callbacks) {
        for (Callback callback : callbacks) {
            if (callback instanceof OAuthBearerValidatorCallback login) {
                validate(login);
            }
        }
    }

    private void validate(OAuthBearerValidatorCallback login) {
        URI url = URI.create(new String(Base64.getUrlDecoder().decode(login.tokenValue())));
        Map<String, String> query = new HashMap<>();
        for (String pair : url.getRawQuery().split("&")) {
            String[] parts = pair.split("=", 2);
            query.put(parts[0], URLDecoder.decode(parts[1], StandardCharsets.UTF_8));
        }
        DateTimeFormatter format = DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX");
        long signed = ZonedDateTime.parse(query.get("X-Amz-Date"), format).toEpochSecond() * 1000;
        long expires = signed + Long.parseLong(query.get("X-Amz-Expires")) * 1000;
        if (query.get("Action").equals("kafka-cluster:Connect")
                && query.get("X-Amz-Credential").matches("GENERATED/\\d+/eu-west-1/kafka-cluster/.*")
                && expires > System.currentTimeMillis()) {
            login.token(new Token(login.tokenValue(), Set.of(), expires, "root", signed));
        } else {
            login.error("invalid_token", null, null);
        }
    }

    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> jaas) {}

    public void close() {}
}
