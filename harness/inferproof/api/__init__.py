"""What is asked and what is answered, and how each route spells it. Nothing here sends a call."""
