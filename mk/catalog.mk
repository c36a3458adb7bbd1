# The assembler embeds these files, so the compiler's own list of dependencies misses them.
$(BUILD)/obj/loader/cpu/catalog/data.o $(BUILD)/sanitized/loader/cpu/catalog/data.o: \
	$(wildcard policy/*.yaml)
