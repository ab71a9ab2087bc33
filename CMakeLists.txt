cmake_minimum_required(VERSION 3.16)
project(gap_monitor)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(diagnostic_msgs REQUIRED)
find_package(std_msgs REQUIRED)

# In the ROS wheels from PyPI, these targets name include folders that do not exist.
foreach(package builtin_interfaces diagnostic_msgs geometry_msgs service_msgs std_msgs)
  set(target ${package}::${package}__rosidl_generator_py)
  if(TARGET ${target})
    get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
    foreach(folder ${folders})
      if(NOT EXISTS "${folder}")
        set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
      endif()
    endforeach()
  endif()
endforeach()

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/EpisodeMetric.msg
  msg/EpisodeRecord.msg
  msg/GapAlert.msg
  msg/GapStatus.msg
  msg/GapTick.msg
  srv/Acknowledge.srv
  srv/EndEpisode.srv
  srv/Mark.srv
  srv/StartEpisode.srv
  DEPENDENCIES diagnostic_msgs std_msgs
)

# CMake refuses to export numpy's headers from a virtual environment inside the source folder.
get_target_property(folders ${PROJECT_NAME}__rosidl_generator_py INTERFACE_INCLUDE_DIRECTORIES)
if(folders MATCHES "numpy")
  list(FILTER folders EXCLUDE REGEX "numpy")
  set_target_properties(${PROJECT_NAME}__rosidl_generator_py PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${folders}")
endif()

install(DIRECTORY config deploy launch views DESTINATION share/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE)
install(FILES plugin.xml DESTINATION share/${PROJECT_NAME})
install(PROGRAMS scripts/gap-monitor examples/safety_guard.py DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/gap-monitor DESTINATION bin)

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# The generator has already claimed this Python package, so ament_python_install_package cannot.
# This comes last so that our __init__.py replaces the generator's empty one, which newer releases
# of ament_cmake install in ament_package.
install(DIRECTORY gap_monitor/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE)
