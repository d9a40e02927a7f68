"""Rules for `typedtensor.nn`: each functional form, and beside it the layers that call it."""
