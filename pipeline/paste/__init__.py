"""Turns what people paste, such as a mail, a hold reason or the output of condor_q, into chunks and job ads."""
