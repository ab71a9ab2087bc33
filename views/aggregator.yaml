# Groups every monitor's statuses for rqt_robot_monitor. Add the gap_monitor entry to your own
# aggregator's config if you already run one.
analyzers:
  ros__parameters:
    gap_monitor:
      type: diagnostic_aggregator/GenericAnalyzer
      path: Sim-to-real gap
      contains: ["gap_monitor: "]
      timeout: 3.0
