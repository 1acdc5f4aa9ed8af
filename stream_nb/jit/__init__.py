"""How kernels are compiled, and the operations and array types that they share."""
