from perfgate.command import main

main()
