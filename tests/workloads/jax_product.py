"""One matrix product in JAX, which first times each of its candidate kernels."""

import jax.numpy
import numpy

SIZE = 1024

# Small integers make the result exact, whichever kernel wins.
matrix = jax.numpy.asarray(numpy.arange(SIZE * SIZE, dtype=numpy.float32).reshape(SIZE, SIZE) % 7)
print("result", numpy.asarray(matrix @ matrix).sum(dtype=numpy.float64))
