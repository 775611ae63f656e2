from toprung.sweeps.cli import main

main()
