from fsops.cli import main

main(prog_name="fsops")
