"""The one EM loop, its accelerators and the search over starts. It knows no particular model."""
