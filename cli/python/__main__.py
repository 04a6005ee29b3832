"""Where the program starts Python, to trace a Keras file. The wheel does not hold this file."""

from graphplace.tracing.child import main

main()
