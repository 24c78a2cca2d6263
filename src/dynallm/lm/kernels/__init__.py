"""A transformer's arithmetic, as vector code that LLVM compiles for this CPU."""
