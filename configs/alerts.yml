# Alert rules for Prometheus. docs/http.md explains them, and how to scrape with a read token.
# They take each `job` to be one app, and each of its instances to be a worker.
#
#     promtool check rules configs/alerts.yml
#     promtool test rules configs/alerts.test.yml

groups:
  - name: stream-nb service
    rules:
      - alert: StreamNbDown
        expr: up == 0 and on (job, instance) last_over_time(stream_nb_ready[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."

      - alert: StreamNbNotReady
        expr: stream_nb_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka, or cannot write. Its log says which."

      - alert: StreamNbFallingBehind
        expr: >
          sum by (job) (stream_nb_lag) > 1000
          and sum by (job) (stream_nb_lag) > 300 * sum by (job) (rate(stream_nb_messages_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has more than five minutes of work unread."

      # An idle stream takes no snapshots, so only one that has been learning is held to this.
      - alert: StreamNbSnapshotsFail
        expr: stream_nb_snapshot_age_seconds > 3600 and increase(stream_nb_labels_total[30m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is learning, but has saved no snapshot for an hour."

  - name: stream-nb records
    rules:
      - alert: StreamNbRejectsRecords
        expr: >
          sum by (job, reason) (increase(stream_nb_errors_total[15m])) > 10
          and sum by (job, reason) (rate(stream_nb_errors_total[15m]))
            > on (job) group_left 0.01 * sum by (job) (
              rate(stream_nb_messages_total[15m]) + rate(stream_nb_http_predictions_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} rejects more than 1% of its records, as {{ $labels.reason }}."

      - alert: StreamNbLabelsFindNoMessage
        expr: sum by (job) (min_over_time(stream_nb_waiting_labels[30m])) > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Labels of {{ $labels.job }} keep waiting. Do their ids match the messages'?"

      - alert: StreamNbClassesMultiply
        expr: >
          max by (job) (stream_nb_classes) - max by (job) (stream_nb_classes offset 1h > 0) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has gained over ten classes in an hour. Check its labels."

  - name: stream-nb verdicts
    rules:
      - alert: StreamNbDrift
        expr: sum by (job) (increase(stream_nb_drifts_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The verdicts of {{ $labels.job }} have drifted. Its log says how."

      - alert: StreamNbManyComplaints
        expr: >
          sum by (job, class) (increase(stream_nb_complaints_total[1h])) > 20
          and sum by (job, class) (rate(stream_nb_complaints_total[1h]))
            > 0.05 * sum by (job, class) (rate(stream_nb_verdicts_total[1h]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the verdicts {{ $labels.class }} of {{ $labels.job }} are disputed."

      # The drift alert looks back an hour. This catches a slower change, against the last day.
      - alert: StreamNbOftenUnsure
        expr: >
          sum by (job) (increase(stream_nb_unsure_total[1h])) > 100
          and sum by (job) (rate(stream_nb_unsure_total[1h]))
            / sum by (job) (rate(stream_nb_verdicts_total[1h]))
          > 0.1 + sum by (job) (rate(stream_nb_unsure_total[1d] offset 1h))
            / sum by (job) (rate(stream_nb_verdicts_total[1d] offset 1h))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The unsure share of {{ $labels.job }} is ten points above its last day's."
