# The formats of tracepoints.
LIBRARIES += libtraceevent
LIBRARY_PACKAGES += libtraceevent-dev
