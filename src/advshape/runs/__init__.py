"""Many objects: the plan, its jobs, their store and the workers."""
