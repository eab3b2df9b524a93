from cranioshape.cli.main import main

raise SystemExit(main())
