from advshape.cli.main import program

program()
