from armnn_tui import main

main()
