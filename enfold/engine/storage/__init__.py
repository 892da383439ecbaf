"""SQL, which holds the truth. Everything else can be built again from it."""
