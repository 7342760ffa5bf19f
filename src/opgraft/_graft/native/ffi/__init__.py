"""Libraries that are built against opgraft's own header, and reached through tvm-ffi."""
