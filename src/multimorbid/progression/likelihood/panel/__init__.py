"""Changes seen only at visits."""
