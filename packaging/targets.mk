.PHONY: dist deb

DIST = $(EXTENSION)-$(EXTVERSION)

# Of what is committed.
dist:
	git archive --prefix=$(DIST)/ --output=$(DIST).tar.gz HEAD

deb: all
	rm -rf build/deb
	$(MAKE) install DESTDIR=$(CURDIR)/build/deb
	packaging/deb.sh build/deb $(EXTVERSION) $(MAJORVERSION)
