"""Arrays with a dtype, a shape and a device, and no elements."""
