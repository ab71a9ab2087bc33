<library path=".">
  <class name="Console" type="gap_monitor.ros.console.plugin.Console" base_class_type="rqt_gui_py::Plugin">
    <description>The state, the alerts and the controls of running sim-to-real gap monitors.</description>
    <qtgui>
      <group>
        <label>Robot Tools</label>
        <icon type="theme">folder</icon>
        <statustip>Plugins related to robot tools.</statustip>
      </group>
      <label>Gap Monitor</label>
      <icon type="theme">utilities-system-monitor</icon>
      <statustip>The state, the alerts and the controls of running sim-to-real gap monitors.</statustip>
    </qtgui>
  </class>
</library>
