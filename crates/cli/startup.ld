/* Gathers what registers each format and codec before `main`. Left in their crates, these cost a page fault each. */
SECTIONS {
  .text.startup : { *(.text.startup .text.startup.* .text.*inventory*) }
} INSERT BEFORE .text;

SECTIONS {
  .data.startup : { *(.data.*__INVENTORY*) }
} INSERT BEFORE .data;
