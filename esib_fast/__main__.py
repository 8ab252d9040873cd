from esib_fast.cli import main

main()
