"""What each mode adds to the report that every model gets."""
