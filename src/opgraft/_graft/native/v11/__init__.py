"""A host for libraries built against MXNet's `lib_api.h`, version 11."""
