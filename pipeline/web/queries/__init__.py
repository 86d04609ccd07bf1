"""What the pages ask the store, one module for each topic. Every query limits its rows."""
