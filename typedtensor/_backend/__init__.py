"""Arrays in, arrays out: numpy and the compiled kernels, or CuPy. Alone knows the device.

Code above calls numpy's functions, which hand CuPy's arrays on to CuPy. What numpy cannot do, or
does slowly, is a `kernel` here.
"""
