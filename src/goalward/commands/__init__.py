"""What each command does. `cli` parses the arguments and prints the result; `engine` is the loop that these run."""
