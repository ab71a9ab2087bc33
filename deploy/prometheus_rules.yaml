# Alerting rules for monitors that Prometheus scrapes in a job named gap_monitor; see docs/fleet.md.
groups:
  - name: gap_monitor
    rules:
      - alert: RobotFault
        expr: gap_monitor_open_alerts{kind="change", level!="info"} > 0
        labels: {severity: "{{ if eq $labels.level \"error\" }}critical{{ else }}warning{{ end }}"}
        annotations:
          summary: "{{ $labels.robot }} has changed: {{ $labels.cause }} at {{ $labels.where }}"
      - alert: RobotUnlikeItsModel
        expr: gap_monitor_open_alerts{kind="standing", level!="info"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.robot }} differs from its model: {{ $labels.cause }} at {{ $labels.where }}"
      - alert: GapMonitorBlind
        expr: gap_monitor_open_alerts{kind="data", level!="info"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The monitor of {{ $labels.robot }} is impaired: {{ $labels.cause }} at {{ $labels.where }}"
      # The second half finds a node that hangs while its server still answers.
      - alert: GapMonitorDown
        expr: up{job="gap_monitor"} == 0 or changes(gap_monitor_updated_timestamp_seconds[3m]) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The monitor at {{ $labels.instance }} does not answer"
