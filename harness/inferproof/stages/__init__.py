"""Where a call's time goes. docs/stages.md gives the method."""
