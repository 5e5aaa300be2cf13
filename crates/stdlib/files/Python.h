/* A compiler finds this file only when sysconfig has not found CPython's headers. */
#error "Building an extension module for Imugi needs CPython 3.14's headers. Install them (apt install python3.14-dev, \
dnf install python3.14-devel, or uv python install 3.14), and have python3.14 on PATH."
