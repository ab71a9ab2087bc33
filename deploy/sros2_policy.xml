<?xml version="1.0" encoding="UTF-8"?>
<!-- Who may talk to the monitor; see docs/security.md. Whatever is not allowed here is denied.
     Put no comment between two enclaves: sros2 would take it for one. -->
<policy version="0.2.0">
  <enclaves>
    <enclave path="/gap_monitor">
      <profiles>
        <profile ns="/" node="gap_monitor">
          <!-- The topics that your config names. These are config/arm.yaml's. -->
          <topics subscribe="ALLOW">
            <topic>joint_states</topic>
            <topic>wrist/joint_states</topic>
            <topic>part/pose</topic>
            <topic>arm_controller/commands</topic>
            <topic>goal</topic>
            <topic>/clock</topic>
          </topics>
          <topics publish="ALLOW">
            <topic>gap_monitor/tick</topic>
            <topic>gap_monitor/alerts</topic>
            <topic>gap_monitor/status</topic>
            <topic>gap_monitor/episodes</topic>
            <topic>gap_monitor/markers</topic>
            <topic>/diagnostics</topic>
            <topic>/parameter_events</topic>
            <topic>/rosout</topic>
          </topics>
          <!-- The eight services, and ROS's own for parameters and types. -->
          <services reply="ALLOW">
            <service>gap_monitor/*</service>
          </services>
        </profile>
        <!-- The worker's node, which exists only if the config has `perception`. -->
        <profile ns="/" node="gap_monitor_senses">
          <!-- Your sensors' topics. These are config/forklift.yaml's. -->
          <topics subscribe="ALLOW">
            <topic>scan</topic>
            <topic>camera/image</topic>
            <topic>/tf</topic>
            <topic>/tf_static</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/get_type_description</service>
          </services>
        </profile>
      </profiles>
    </enclave>

    <enclave path="/gap_monitor_operator">
      <!-- Sees the results, and calls the services. -->
      <profiles>
        <profile ns="/" node="operator">
          <topics subscribe="ALLOW">
            <topic>gap_monitor/*</topic>
            <topic>/diagnostics</topic>
          </topics>
          <services request="ALLOW">
            <service>gap_monitor/acknowledge</service>
            <service>gap_monitor/pause</service>
            <service>gap_monitor/resume</service>
            <service>gap_monitor/relearn</service>
            <service>gap_monitor/save</service>
            <service>gap_monitor/mark</service>
            <service>gap_monitor/start_episode</service>
            <service>gap_monitor/end_episode</service>
          </services>
          <!-- What the ros2 command, `gap-monitor watch` and the console need in order to start. -->
          <topics publish="ALLOW" subscribe="ALLOW">
            <topic>/parameter_events</topic>
            <topic>/rosout</topic>
          </topics>
          <services reply="ALLOW">
            <service>/_ros2cli*/*</service>
            <service>/gap_monitor_watch/*</service>
            <service>/gap_monitor_console_*/*</service>
            <service>/rqt_gui_py_node_*/*</service>
          </services>
        </profile>
      </profiles>
    </enclave>

    <enclave path="/gap_monitor_viewer">
      <!-- Only sees the results. -->
      <profiles>
        <profile ns="/" node="viewer">
          <topics subscribe="ALLOW">
            <topic>gap_monitor/*</topic>
            <topic>/diagnostics</topic>
          </topics>
          <topics publish="ALLOW" subscribe="ALLOW">
            <topic>/parameter_events</topic>
            <topic>/rosout</topic>
          </topics>
          <services reply="ALLOW">
            <service>/_ros2cli*/*</service>
            <service>/gap_monitor_watch/*</service>
            <service>/gap_monitor_console_*/*</service>
            <service>/rqt_gui_py_node_*/*</service>
          </services>
        </profile>
      </profiles>
    </enclave>
  </enclaves>
</policy>
