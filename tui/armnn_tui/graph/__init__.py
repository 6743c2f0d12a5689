"""From a network to lines of text: `nodes` says what is drawn, `layout` where, and `drawing` how."""
