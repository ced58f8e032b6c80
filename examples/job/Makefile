test:
	@sh test.sh > report.txt; status=$$?; cat report.txt; exit $$status
