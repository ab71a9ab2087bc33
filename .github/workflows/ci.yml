name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  wheels:
    name: Python ${{ matrix.python }}, ${{ matrix.libraries }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - python: "3.10"
            libraries: numpy 1.26 and MuJoCo 3.17
            constraints: constraints.txt
          - python: "3.12"
            libraries: newest libraries
            constraints: ""
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make setup-dev
        env:
          PIP_CONSTRAINT: ${{ matrix.constraints }}
      - run: make test test-slow test-live
      - run: make build

  ros:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    container: ros:${{ matrix.distro }}-ros-base
    steps:
      - uses: actions/checkout@v4
      - name: Install the ROS packages
        run: |
          apt-get update
          apt-get install -y python3-venv python3-dev
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths . --ignore-src -y
      - name: Test
        shell: bash
        run: |
          # shellcheck disable=SC1090
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          .ci/run
