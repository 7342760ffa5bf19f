"""What `help()` says of an operator, composed when the operator is first named."""
