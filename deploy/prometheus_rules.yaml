# Alerting rules for monitors that Prometheus scrapes in a job named gap_monitor; see docs/fleet.md.
groups:
  - name: gap_monitor
    rules:
      - alert: RobotFault
        expr: gap_monitor_open_alerts{kind="change", level="warn"} or gap_monitor_open_alerts{kind!="data", level="error"}
        labels: {severity: "{{ if eq $labels.level \"error\" }}critical{{ else }}warning{{ end }}"}
        annotations:
          summary: "{{ $labels.robot }} has a fault: {{ $labels.cause }} at {{ $labels.where }}"
      - alert: RobotUnlikeItsModel
        expr: gap_monitor_open_alerts{kind="standing", level="warn"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.robot }} differs from its model: {{ $labels.cause }} at {{ $labels.where }}"
      - alert: GapMonitorBlind
        expr: gap_monitor_open_alerts{kind="data", level!="info"}
        for: 1m
        labels: {severity: "{{ if eq $labels.level \"error\" }}critical{{ else }}warning{{ end }}"}
        annotations:
          summary: "The monitor of {{ $labels.robot }} is impaired: {{ $labels.cause }} at {{ $labels.where }}"
      # These states raise no alert of their own. Drop "paused" if your robots rest in such a mode.
      - alert: GapMonitorIdle
        expr: gap_monitor_state{state=~"waiting|paused"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The monitor of {{ $labels.robot }} is {{ $labels.state }}, and judges nothing"
      # The last two parts find a node that hangs while its server still answers.
      - alert: GapMonitorDown
        expr: >-
          up{job="gap_monitor"} == 0
          or changes(gap_monitor_updated_timestamp_seconds[3m]) == 0
          or (up{job="gap_monitor"} unless on (job, instance) gap_monitor_updated_timestamp_seconds)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The monitor at {{ $labels.instance }} does not answer"
