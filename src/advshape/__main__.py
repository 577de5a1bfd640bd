from advshape.cli.main import main

raise SystemExit(main())
