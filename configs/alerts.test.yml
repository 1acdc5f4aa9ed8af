# Unit tests of alerts.yml: `promtool test rules configs/alerts.test.yml`.
# Each has a job that is `sick` and one that is `well`, and the alert must name only the first.

rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - interval: 1m
    input_series:
      - series: 'up{job="sick", instance="a"}'
        values: 1x9 0x30
      - series: 'up{job="well", instance="a"}'
        values: 1x40
      - series: 'up{job="not-ours", instance="a"}'
        values: 0x40
      - series: 'stream_nb_ready{job="sick", instance="a"}'
        values: 1x9 stale
      - series: 'stream_nb_ready{job="well", instance="a"}'
        values: 1x40
    alert_rule_test:
      - {alertname: StreamNbDown, eval_time: 5m, exp_alerts: []}
      - alertname: StreamNbDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sick, instance: a, severity: critical}
            exp_annotations:
              summary: "a does not answer Prometheus."

  - interval: 1m
    input_series:
      - series: 'stream_nb_ready{job="sick", instance="a"}'
        values: 1x9 0x30
      - series: 'stream_nb_ready{job="well", instance="a"}'
        values: 1x8 0x2 1x30
    alert_rule_test:
      - {alertname: StreamNbNotReady, eval_time: 10m, exp_alerts: []}
      - alertname: StreamNbNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: sick, instance: a, severity: critical}
            exp_annotations:
              summary: "a cannot reach Kafka, or cannot write. Its log says which."

  - interval: 1m
    input_series:
      - series: 'stream_nb_lag{job="sick", instance="a"}'
        values: 0+2000x40
      - series: 'stream_nb_lag{job="well", instance="a"}'
        values: 50000x40
      - series: 'stream_nb_messages_total{job="sick", instance="a"}'
        values: 0+600x40
      - series: 'stream_nb_messages_total{job="well", instance="a"}'
        values: 0+600000x40
    alert_rule_test:
      - {alertname: StreamNbFallingBehind, eval_time: 5m, exp_alerts: []}
      - alertname: StreamNbFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: sick, severity: warning}
            exp_annotations:
              summary: "sick has more than five minutes of work unread."

  - interval: 1m
    input_series:
      - series: 'stream_nb_snapshot_age_seconds{job="sick", instance="a"}'
        values: 0+60x90
      - series: 'stream_nb_snapshot_age_seconds{job="well", instance="a"}'
        values: 0+60x90
      - series: 'stream_nb_labels_total{job="sick", instance="a"}'
        values: 0+5x90
      - series: 'stream_nb_labels_total{job="well", instance="a"}'
        values: 7x90
    alert_rule_test:
      - {alertname: StreamNbSnapshotsFail, eval_time: 60m, exp_alerts: []}
      - alertname: StreamNbSnapshotsFail
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: sick, instance: a, severity: warning}
            exp_annotations:
              summary: "a is learning, but has saved no snapshot for an hour."

  - interval: 1m
    input_series:
      - series: 'stream_nb_errors_total{job="sick", instance="a", reason="malformed"}'
        values: 0+100x40
      - series: 'stream_nb_errors_total{job="well", instance="a", reason="malformed"}'
        values: 0+5x40
      - series: 'stream_nb_messages_total{job="sick", instance="a"}'
        values: 0x40
      - series: 'stream_nb_messages_total{job="well", instance="a"}'
        values: 0+100x40
      - series: 'stream_nb_http_predictions_total{job="sick", instance="a"}'
        values: 0x40
      - series: 'stream_nb_http_predictions_total{job="well", instance="a"}'
        values: 0+1000x40
    alert_rule_test:
      - alertname: StreamNbRejectsRecords
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: sick, reason: malformed, severity: warning}
            exp_annotations:
              summary: "sick rejects more than 1% of its records, as malformed."

  - interval: 1m
    input_series:
      - series: 'stream_nb_waiting_labels{job="sick", instance="a"}'
        values: 0+20x90
      - series: 'stream_nb_waiting_labels{job="well", instance="a"}'
        values: 0x30 5000x10 0x50
    alert_rule_test:
      - {alertname: StreamNbLabelsFindNoMessage, eval_time: 40m, exp_alerts: []}
      - alertname: StreamNbLabelsFindNoMessage
        eval_time: 75m
        exp_alerts:
          - exp_labels: {job: sick, severity: warning}
            exp_annotations:
              summary: "Labels of sick keep waiting. Do their ids match the messages'?"

  - interval: 1m
    input_series:
      - series: 'stream_nb_classes{job="sick", instance="a"}'
        values: 2x62 500x20
      - series: 'stream_nb_classes{job="well", instance="a"}'
        values: 0x10 77x72
    alert_rule_test:
      - {alertname: StreamNbClassesMultiply, eval_time: 60m, exp_alerts: []}
      - alertname: StreamNbClassesMultiply
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: sick, severity: warning}
            exp_annotations:
              summary: "sick has gained over ten classes in an hour. Check its labels."

  - interval: 1m
    input_series:
      - series: 'stream_nb_drifts_total{job="sick", instance="a"}'
        values: 0x9 1x60
      - series: 'stream_nb_drifts_total{job="well", instance="a"}'
        values: 3x70
    alert_rule_test:
      - {alertname: StreamNbDrift, eval_time: 45m, exp_alerts: []}
      - alertname: StreamNbDrift
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: sick, severity: warning}
            exp_annotations:
              summary: "The verdicts of sick have drifted. Its log says how."

  - interval: 1m
    input_series:
      - series: 'stream_nb_complaints_total{job="sick", instance="a", class="spam"}'
        values: 0+10x90
      - series: 'stream_nb_complaints_total{job="well", instance="a", class="spam"}'
        values: 0+10x90
      - series: 'stream_nb_verdicts_total{job="sick", instance="a", class="spam"}'
        values: 0+100x90
      - series: 'stream_nb_verdicts_total{job="well", instance="a", class="spam"}'
        values: 0+1000x90
    alert_rule_test:
      - alertname: StreamNbManyComplaints
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: sick, class: spam, severity: warning}
            exp_annotations:
              summary: "Over 5% of the verdicts spam of sick are disputed."

  - interval: 1m
    input_series:
      - series: 'stream_nb_unsure_total{job="sick", instance="a"}'
        values: 0+5x180 940+40x90
      - series: 'stream_nb_unsure_total{job="well", instance="a"}'
        values: 0+40x270
      - series: 'stream_nb_verdicts_total{job="sick", instance="a", class="spam"}'
        values: 0+100x270
      - series: 'stream_nb_verdicts_total{job="well", instance="a", class="spam"}'
        values: 0+100x270
    alert_rule_test:
      - {alertname: StreamNbOftenUnsure, eval_time: 180m, exp_alerts: []}
      - alertname: StreamNbOftenUnsure
        eval_time: 240m
        exp_alerts:
          - exp_labels: {job: sick, severity: warning}
            exp_annotations:
              summary: "The unsure share of sick is ten points above its last day's."
