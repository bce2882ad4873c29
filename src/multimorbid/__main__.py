from multimorbid.cli import program

program()
