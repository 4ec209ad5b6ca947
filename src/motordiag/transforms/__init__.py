"""Array-to-array transforms. They read no files or parameters, and import no TensorFlow."""
