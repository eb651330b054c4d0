"""What every layer uses: checks of arguments, array shapes and tolerances."""
