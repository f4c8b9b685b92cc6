from scoredeck.cli import main

main()
