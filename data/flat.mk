# Rules read after each automake Makefile. See src/build/speedups/parallel_automake/.

buildhpc_rules := $(lastword $(MAKEFILE_LIST))
buildhpc_automake = $(if $(am__cd)$(am__is_gnu_make),yes)
buildhpc_subdirs = $(if $(buildhpc_automake),$(SUBDIRS))
buildhpc_products = $(if $(buildhpc_automake),$(LTLIBRARIES) $(LIBRARIES) $(PROGRAMS))

# Automake keeps what belongs to libfoo.la in libfoo_la_OBJECTS and so on.
buildhpc_stem = $(subst /,_,$(subst .,_,$(subst -,_,$(subst +,_,$1))))
buildhpc_each = $(foreach product,$(buildhpc_products),$($(call buildhpc_stem,$(product))_$1))
buildhpc_objects = $(call buildhpc_each,OBJECTS)
buildhpc_inputs = $(sort $(filter %.la %.a %.lo %.o, \
	$(foreach kind,DEPENDENCIES LIBADD LDADD LDFLAGS,$(call buildhpc_each,$(kind)))))
buildhpc_children = $(addprefix buildhpc-enter/,$(sort $(filter-out .,$(buildhpc_subdirs))))

.PHONY: buildhpc-survey buildhpc-objects $(buildhpc_children)

buildhpc-survey: $(buildhpc_children)
	@printf '%s\n' 'automake: $(buildhpc_automake)' 'top: $(top_builddir)' \
		'subdirs: $(strip $(buildhpc_subdirs))' 'objects: $(words $(buildhpc_objects))' \
		'sources: $(filter %.c %.cc %.cpp %.cxx,$(call buildhpc_each,SOURCES))' \
		'fortran: $(if $(FCCOMPILE)$(PPFCCOMPILE)$(F77COMPILE)$(PPF77COMPILE),yes)' \
		'products: $(strip $(buildhpc_products))' 'inputs: $(buildhpc_inputs)' >.buildhpc-folder

# As in plain make, a folder's generated sources come before those of the folders below it.
buildhpc-survey $(buildhpc_children): $(if $(buildhpc_automake),$(BUILT_SOURCES))

$(buildhpc_children): buildhpc-enter/%:
	+@$(MAKE) -s -C $* -f Makefile -f $(buildhpc_rules) buildhpc-survey

buildhpc-objects: $(buildhpc_objects)

ifdef BUILDHPC_LIBTOOL
buildhpc_libtool := $(LIBTOOL)
%.lo: LIBTOOL = $(BUILDHPC_LIBTOOL) $(buildhpc_libtool)
endif

ifdef BUILDHPC_CACHE
CC := $(BUILDHPC_CACHE) $(CC)
CXX := $(BUILDHPC_CACHE) $(CXX)
endif
