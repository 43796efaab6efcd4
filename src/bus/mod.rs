//! A message bus inside one process.
