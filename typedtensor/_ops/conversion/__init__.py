"""The ops that change a dtype or a device, or hand values out to Python and other libraries."""
